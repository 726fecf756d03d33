<?xml version="1.0" encoding="UTF-8"?>
<XCUIElementTypeApplication name="Notes" label="Notes" enabled="true" visible="true" x="0" y="0" width="393" height="852">
<XCUIElementTypeNavigationBar name="Notes" enabled="true" visible="true" x="0" y="50" width="393" height="44">
<XCUIElementTypeButton name="back" label="Back" traits="Button, Selected" enabled="true" visible="true" accessible="true" x="0" y="50" width="60" height="44"/>
</XCUIElementTypeNavigationBar>
<XCUIElementTypeTable enabled="true" visible="true" x="0" y="94" width="393" height="758">
<XCUIElementTypeCell enabled="true" visible="true" x="0" y="94.5" width="393" height="44">
<XCUIElementTypeStaticText label="Note &amp; 1" value="Note 1" enabled="true" visible="true" accessible="true" x="16" y="100" width="200" height="20"/>
</XCUIElementTypeCell>
<XCUIElementTypeSecureTextField placeholderValue="Password" value="•••" enabled="true" visible="true" x="16" y="700" width="200" height="40"/>
</XCUIElementTypeTable>
<XCUIElementTypeKeyboard enabled="true" visible="true" x="0" y="560" width="393" height="292">
<XCUIElementTypeKey name="a" label="a" enabled="true" visible="true" x="20" y="620" width="30" height="40"/>
</XCUIElementTypeKeyboard>
</XCUIElementTypeApplication>
