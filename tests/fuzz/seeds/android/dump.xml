<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>
<hierarchy rotation="1">
<node class="android.widget.FrameLayout" package="dev.retap.notes" enabled="true" bounds="[0,0][2400,1080]">
<node class="android.widget.TextView" resource-id="dev.retap.notes:id/title" text="Notes &amp; caf&#233;" enabled="true" bounds="[40,60][400,140]"/>
<node class="android.widget.EditText" resource-id="dev.retap.notes:id/word" text="••••" hint="Password" password="true" focused="true" clickable="true" enabled="true" bounds="[40,160][900,260]"/>
<node class="android.widget.ListView" resource-id="list" scrollable="true" enabled="true" bounds="[0,300][2400,1080]">
<node class="android.view.View" clickable="true" long-clickable="true" enabled="true" bounds="[0,-20][2400,400]">
<node class="android.widget.TextView" text="Note 1" enabled="true" bounds="[10,310][300,390]"/>
</node>
<node class="android.widget.Button" text="Delete" enabled="true" clickable="true" bounds="[0,400][200,500]"/>
<node class="android.widget.Button" text="Delete" enabled="false" clickable="true" bounds="[0,1000][200,1200]"/>
</node>
<android.widget.Switch class="android.widget.Switch" content-desc="Dark&#10;mode" checkable="true" checked="true" clickable="true" enabled="true" displayed="true" bounds="[900,60][1000,140]"/>
</node>
</hierarchy>
